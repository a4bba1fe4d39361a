package stream_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/assay/assay/config"
	"github.com/assay/assay/stream"
)

// A service can run a gate in its own process.
func Example() {
	cfg, err := config.Load("assay.yaml")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if _, err := stream.Run(ctx, cfg, stream.Options{}); err != nil {
		log.Print(err)
	}
}
