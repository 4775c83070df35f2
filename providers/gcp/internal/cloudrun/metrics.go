package cloudrun

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/monitoring/apiv3/v2/monitoringpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/panics"
	"github.com/org/evolve-deploy/providers/gcp/internal/api"
)

// meter reads Cloud Monitoring, which has figures for each revision.
type meter struct {
	resource
	live string
	next *string // the rollout sets it once its revision has a name
}

func (s *serviceSnapshot) meter(next *string) deploy.Meter {
	return meter{s.resource, cmp.Or(s.state.Live, &deploy.Revision{}).ID, next}
}

// Metering allows for the longest delay that Google has documented.
func (meter) Metering() deploy.Metering {
	return deploy.Metering{Period: time.Minute, Delay: 3 * time.Minute}
}

func (m meter) Measure(ctx context.Context, from, to time.Time) (next, previous deploy.Sample, err error) {
	var counts, latencies map[string][]point
	var group panics.Group
	group.Go(func() (err error) {
		counts, err = m.points(ctx, "request_count", from, to, monitoringpb.Aggregation_REDUCE_SUM, "metric.labels.response_code_class")
		return err
	})
	group.Go(func() (err error) {
		latencies, err = m.points(ctx, "request_latencies", from, to, monitoringpb.Aggregation_REDUCE_PERCENTILE_95)
		return err
	})
	if err := group.Wait(); err != nil {
		return next, previous, err
	}
	// A run that made no revision is resuming the watch of the live one.
	revision := cmp.Or(*m.next, m.live)
	if revision != m.live {
		previous = sampleOf(counts[m.live], latencies[m.live])
	}
	return sampleOf(counts[revision], latencies[revision]), previous, nil
}

// point is a figure, with the class of the responses that it counts.
type point struct {
	*monitoringpb.TypedValue
	class string
}

func sampleOf(counts, latencies []point) (sample deploy.Sample) {
	for _, count := range counts {
		sample.Requests += int(count.GetInt64Value())
		if count.class == "5xx" {
			sample.Errors += int(count.GetInt64Value())
		}
	}
	for _, latency := range latencies {
		sample.Latency = max(sample.Latency, time.Duration(latency.GetDoubleValue()*float64(time.Millisecond)))
	}
	return sample
}

// points returns each revision's figures. It aligns the whole span to one point, since percentiles cannot be averaged.
func (m meter) points(ctx context.Context, metric string, from, to time.Time, reducer monitoringpb.Aggregation_Reducer, by ...string) (map[string][]point, error) {
	request := &monitoringpb.ListTimeSeriesRequest{
		Name: "projects/" + m.Project,
		Filter: fmt.Sprintf(`metric.type="run.googleapis.com/%s" AND resource.type="cloud_run_revision" AND resource.labels.location=%q AND resource.labels.service_name=%q`,
			metric, m.Region, m.target.Name),
		Interval: &monitoringpb.TimeInterval{StartTime: timestamppb.New(from), EndTime: timestamppb.New(to)},
		Aggregation: &monitoringpb.Aggregation{
			AlignmentPeriod: durationpb.New(to.Sub(from)), PerSeriesAligner: monitoringpb.Aggregation_ALIGN_SUM,
			CrossSeriesReducer: reducer, GroupByFields: append(by, "resource.labels.revision_name"),
		},
		View: monitoringpb.ListTimeSeriesRequest_FULL,
	}
	points := map[string][]point{}
	conn := m.API.Conn("monitoring", api.Requirements{"ListTimeSeries": {Permission: "monitoring.timeSeries.list", Role: "roles/monitoring.viewer"}})
	for page, err := range api.Pages(ctx, monitoringpb.NewMetricServiceClient(conn).ListTimeSeries, request) {
		if err != nil {
			return nil, err
		}
		if partial := page.GetExecutionErrors(); len(partial) > 0 {
			return nil, deploy.Transient(fmt.Errorf("the figures of %s are incomplete: %s", metric, partial[0].GetMessage()))
		}
		for _, series := range page.GetTimeSeries() {
			revision := series.GetResource().GetLabels()["revision_name"]
			for _, p := range series.GetPoints() {
				points[revision] = append(points[revision], point{p.GetValue(), series.GetMetric().GetLabels()["response_code_class"]})
			}
		}
	}
	return points, nil
}
