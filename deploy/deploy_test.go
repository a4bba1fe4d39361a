// Package deploy holds no code. Its test keeps the gate configs of the deployment examples valid.
package deploy

import (
	"os"
	"path/filepath"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/assay/assay/config"
)

func TestComposeConfigLoads(t *testing.T) {
	if _, err := config.Load("compose/assay.yaml"); err != nil {
		t.Fatal(err)
	}
}

func TestConfigMapLoads(t *testing.T) {
	manifest, err := os.Open("kubernetes/sidecar.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer manifest.Close()
	var configMap struct{ Data map[string]string }
	if err := yaml.NewDecoder(manifest).Decode(&configMap); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"assay.yaml": configMap.Data["assay.yaml"], "password": "secret\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("KAFKA_BROKERS", "localhost:9093")
	t.Setenv("KAFKA_PASSWORD_FILE", filepath.Join(dir, "password"))
	cfg, err := config.Load(filepath.Join(dir, "assay.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if k := cfg.Kafka; k.TLS == nil || k.SASL == nil || k.SASL.Password.Reveal() != "secret" {
		t.Errorf("the example does not log in over TLS with the mounted password: %+v", k)
	}
}
