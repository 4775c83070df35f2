package account

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/logging/apiv2/loggingpb"

	"github.com/org/evolve-deploy/providers/gcp/internal/api"
)

const (
	logLines = 20
	// logTimeout is short, because an undo is waiting.
	logTimeout = 3 * time.Second
)

// LastLines returns the newest log lines that match a filter, or none if the logs cannot be read.
func (a *Account) LastLines(ctx context.Context, filter string) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	client := loggingpb.NewLoggingServiceV2Client(a.API.Conn("logging", requirements))
	// Without a time bound, Logging searches everything that it retains.
	filter += fmt.Sprintf(` AND resource.labels.location=%q AND timestamp>=%q`, a.Region, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
	var lines []string
	request := &loggingpb.ListLogEntriesRequest{ResourceNames: []string{"projects/" + a.Project}, Filter: filter, OrderBy: "timestamp desc", PageSize: logLines}
	for page := range api.Pages(ctx, client.ListLogEntries, request) {
		for _, entry := range page.GetEntries() {
			if line := cmp.Or(entry.GetTextPayload(), entry.GetJsonPayload().GetFields()["message"].GetStringValue()); line != "" {
				lines = append(lines, strings.TrimRight(line, "\r\n"))
			}
		}
		if len(lines) >= logLines {
			lines = lines[:logLines]
			break
		}
	}
	slices.Reverse(lines)
	return lines
}
