// Package integration holds the scenarios that run assay against a broker.
//
// They are written once and run twice: on the embedded broker by a plain
// "go test", and on real Apache Kafka with "-tags integration". The tests that
// kill brokers or need ACLs exist only under that tag.
package integration
