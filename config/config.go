// Package config reads assay's YAML configuration, and the rule suites that it
// names, into a checked Config. Every mistake is reported with its position.
package config
