package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

// The files were written by fastavro, and the config has no registry.
func TestAvroFilesGiveTheExpectedVerdicts(t *testing.T) {
	const dir = "../../testdata/avro/"
	text, err := os.ReadFile(dir + "expected.json")
	if err != nil {
		t.Fatal(err)
	}
	var expected map[string][]string
	if err := json.Unmarshal(text, &expected); err != nil || len(expected) == 0 {
		t.Fatalf("expected.json: %v", err)
	}
	for file, want := range expected {
		stdout, stderr, _ := runInProcess(t, "", "check", "--records", "-c", dir+"assay.yaml", dir+file)
		var got []string
		for text := range strings.Lines(stdout) {
			var line struct {
				Violations []struct{ Rule, Outcome string }
			}
			if err := json.Unmarshal([]byte(text), &line); err != nil {
				t.Fatal(err)
			}
			var violations []string
			for _, v := range line.Violations {
				violations = append(violations, v.Rule+":"+v.Outcome)
			}
			got = append(got, strings.Join(violations, " "))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %s\ngot  %q\nwant %q", file, stderr, got, want)
		}
	}
}
