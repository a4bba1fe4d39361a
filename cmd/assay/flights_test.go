package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/assay/assay/rules"
)

// flightsFile returns a file of the flights workload, which is too large for the repository.
func flightsFile(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../../shared/flights", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		t.Skipf("the flights are absent: %v", err)
	}
	if testing.Short() {
		t.Skip("judges a third of a million records")
	}
	return path
}

func checkFlights(t *testing.T, config string) (report rules.Report) {
	t.Helper()
	stdout, stderr, code := runInProcess(t, "", "check", "--json", "-c", config, flightsFile(t, "flights.jsonl.gz"))
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || code != exitData {
		t.Fatalf("exit code %d, %v:\n%s", code, err, stderr)
	}
	return report
}

func TestCheckAgreesWithSparkOnTheFlights(t *testing.T) {
	var want rules.Report
	if err := json.Unmarshal(mustRead(t, flightsFile(t, "expected.json")), &want); err != nil {
		t.Fatal(err)
	}
	for _, config := range []string{"expr.yaml", "sql.yaml"} {
		if diff := cmp.Diff(want, checkFlights(t, flightsFile(t, config))); diff != "" {
			t.Errorf("%s:\n%s", config, diff)
		}
	}
}

func TestCheckAgreesWithGreatExpectationsOnTheFlights(t *testing.T) {
	var want map[string]int64
	if err := json.Unmarshal(mustRead(t, flightsFile(t, "expected-gx.json")), &want); err != nil {
		t.Fatal(err)
	}
	config := writeTemp(t, "assay.yaml",
		fmt.Sprintf("gates: [{name: g, bronze: b, silver: s, quarantine: q, rules: [{suite: %q}]}]", flightsFile(t, "gx-suite.json")))
	got := map[string]int64{}
	for _, rule := range checkFlights(t, config).Rules {
		got[rule.Name] = rule.Fail + rule.Error
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
