package deploy_test

import (
	"testing"

	"github.com/org/evolve-deploy/deploy"
)

func TestTheEntryOfTheLastWriterStands(t *testing.T) {
	type entry = deploy.RecordEntry
	released := func(version, previous string) entry { return entry{Version: version, Previous: previous, Latest: true} }
	v1, pendingV2, pendingV3 := released("v1", "v0"), entry{Version: "v1", Pending: "v2"}, entry{Version: "v1", Pending: "v3"}
	stagedV2, stagedV3 := entry{Version: "v1", Staged: "v2"}, entry{Version: "v1", Staged: "v3"}
	keptV1 := entry{Version: "v1", Previous: "v0", Latest: true, Staged: "v1"}
	for name, c := range map[string]struct{ loaded, begun, ended, stored, want entry }{
		"alone":                                {v1, pendingV2, released("v2", "v1"), pendingV2, released("v2", "v1")},
		"undone, alone":                        {v1, pendingV2, v1, pendingV2, v1},
		"overtaken, with no baseline":          {entry{}, pendingV2, entry{}, pendingV2, entry{}},
		"overtaken":                            {v1, pendingV2, v1, released("v3", "v1"), released("v3", "v1")},
		"overtaken by a run that goes on":      {v1, pendingV2, v1, pendingV3, pendingV3},
		"beginning after another release":      {v1, entry{}, pendingV2, released("v3", "v1"), released("v3", "v1")},
		"beginning after another target's":     {v1, entry{}, pendingV2, v1.Superseded(), pendingV2},
		"beginning after another's first note": {entry{}, entry{}, pendingV2, entry{Version: "v1"}, pendingV2},
		"the winner":                           {v1, pendingV2, released("v2", "v1"), pendingV3, released("v2", "v1")},
		"released, and then replaced":          {v1, pendingV2, released("v2", "v1"), released("v3", "v2"), released("v3", "v2")},
		"released, and then rolled back":       {v1, pendingV2, released("v2", "v1"), entry{Version: "v1", Left: "v2"}, entry{Version: "v1", Left: "v2"}},
		"released, and now being replaced":     {v1, pendingV2, released("v2", "v1"), entry{Version: "v2", Pending: "v3"}, entry{Version: "v2", Pending: "v3"}},
		"released over the other":              {v1, pendingV2, released("v2", "v3"), released("v3", "v1"), released("v2", "v3")},
		"released the loaded version again":    {v1, entry{Version: "v3", Pending: "v1"}, released("v1", "v3"), released("v3", "v1"), released("v1", "v3")},
		"restored, with no baseline":           {entry{}, pendingV2, entry{Version: "v1"}, pendingV3, pendingV3},
		"staged over the other":                {v1, pendingV2, stagedV2, stagedV3, stagedV2},
		"staged, and then released over":       {v1, pendingV2, stagedV2, released("v3", "v1"), released("v3", "v1")},
		"found live by a stage":                {v1, v1, keptV1, v1, keptV1},
		"found live, and then staged over":     {v1, v1, keptV1, stagedV3, stagedV3},
		"found live, and now being replaced":   {v1, v1, keptV1, pendingV3, pendingV3},
		"not in the run":                       {v1, v1, v1.Superseded(), released("v3", "v1"), released("v3", "v1")},
		"not in the run, and superseded":       {v1, v1, v1, v1.Superseded(), v1.Superseded()},
	} {
		stored := record(c.stored)
		stored["other"] = v1
		got := deploy.RecordUpdate{Loaded: record(c.loaded), Begun: record(c.begun), Ended: record(c.ended)}.Onto(stored)
		if len(got) != len(record(c.want))+1 || !got["site"].Equal(c.want) || !got["other"].Equal(v1) {
			t.Errorf("%s: the record is %+v, want site to be %+v", name, got, c.want)
		}
	}
}

// One run released v2 and was still watching it when a second began to release v3.
func TestARunThatBeganFromAnUnfinishedReleaseLearnsHowItEnded(t *testing.T) {
	type entry = deploy.RecordEntry
	v1, v2 := entry{Version: "v1", Previous: "v0"}, entry{Version: "v2", Previous: "v1", Latest: true}
	first, second := entry{Version: "v1", Previous: "v0", Pending: "v2"}, entry{Version: "v2", Previous: "v1", Pending: "v3", Unconfirmed: true}
	overV1, overV2 := entry{Version: "v1", Previous: "v0", Pending: "v3"}, entry{Version: "v2", Previous: "v1", Latest: true, Pending: "v3"}
	for name, c := range map[string]struct {
		loaded, begun, ended entry
		live                 string
		stored, want         entry
	}{
		"the first is released":                   {v1, first, v2, "v2", second, overV2},
		"the first is undone":                     {v1, first, v1, "v1", second, overV1},
		"the first is undone beside a stage":      {v1, first, v1, "v1", entry{Version: "v2", Staged: "v3"}, entry{Version: "v1", Previous: "v0", Staged: "v3"}},
		"the first gives way":                     {v1, first, v1, "v2", second, second},
		"the second begins after the first ended": {first, entry{}, second, "", v2, overV2},
		"the second fails, the first goes on":     {first, second, first, "v2", second, first},
		"the second fails, the first is released": {first, second, first, "v2", overV2, v2},
		"the second fails, the first is undone":   {first, second, first, "v1", overV1, v1},
		"the second fails, the first gave way":    {first, second, first, "v2", v1, first},
	} {
		update := deploy.RecordUpdate{Loaded: record(c.loaded), Begun: record(c.begun), Ended: record(c.ended), Live: map[string]string{"site": c.live}}
		if got := update.Onto(record(c.stored))["site"]; !got.Equal(c.want) {
			t.Errorf("%s: the entry is %+v, want %+v", name, got, c.want)
		}
	}
}

func record(e deploy.RecordEntry) deploy.Record {
	if e.Equal(deploy.RecordEntry{}) {
		return deploy.Record{}
	}
	return deploy.Record{"site": e}
}
