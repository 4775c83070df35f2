package run

import "github.com/org/evolve-deploy/deploy"

// warnOfUnused names each option that the command has no use for. It is no error,
// since one workflow step gives the same inputs to a plan, a release and a drift check.
func (e *execution) warnOfUnused() {
	command, has := e.Command, e.Command.Has
	readsSource := has(deploy.ChecksTerraform) || command == deploy.Init
	usesTemplates := command != deploy.Check && command != deploy.Init && !command.OnlyUsesRecord()
	// Of the commands that release no version, these show it or compare with it.
	showsVersions := command == deploy.Validate || command == deploy.Status || command == deploy.Drift && e.Baseline == nil
	checksVersions := command == deploy.Rollback || command == deploy.Abort
	// A rollback takes consent only to go on without the record.
	tookConsent := command == deploy.Rollback && e.storeErr != nil
	for _, option := range []struct {
		flag        string
		given, used bool
	}{
		{"only", len(e.Only) > 0, command != deploy.Init},
		{"set", len(e.Set) > 0, has(deploy.TakesVersions) || showsVersions || checksVersions},
		{"from", e.From != "", has(deploy.TakesVersions)},
		{"var", len(e.Vars) > 0, usesTemplates},
		{"workers", e.Workers != 0, !has(deploy.Offline)},
		{"timeout", e.Timeout != 0, !has(deploy.Offline)},
		{"baseline", e.BaselineFile != "", has(deploy.ReadsRecord) || e.renewsBaseline()},
		{"record-repository", e.RecordRepository != "", has(deploy.ReadsRecord)},
		{"lockfile", e.Lockfile != "", has(deploy.UsesLock)},
		{"allow-env-removal", e.AllowEnvRemoval, has(deploy.TakesConsent | deploy.RunsChecks)},
		{"overwrite-drift", e.OverwriteDrift, has(deploy.TakesConsent) && command != deploy.Abort || tookConsent},
		{"reason", e.Reason != "", has(deploy.ChangesHold)},
		{"override-policy", e.OverridePolicy != "", has(deploy.ObeysPolicy)},
		{"dry-run", e.DryRun, has(deploy.DryRuns)},
		{"allow-firing-alarms", e.AllowFiringAlarms, has(deploy.RunsChecks)},
		{"to", e.To != "", command == deploy.Traffic},
		{"relabel", e.Relabel != "", command == deploy.Traffic},
		{"terraform", len(e.Terraform) > 0, readsSource},
		{"var-file", len(e.VarFiles) > 0, readsSource},
		{"plan", len(e.Plans) > 0, readsSource},
		{"terraform-lock", e.TerraformLock != "", has(deploy.ChecksTerraform)},
		{"strict", e.Strict, has(deploy.ChecksTerraform) && e.checksTerraform()},
	} {
		if option.given && !option.used {
			e.warn("--%s was not used: it means nothing to this %s", option.flag, command)
		}
	}
	if readsSource && len(e.VarFiles) > 0 && len(e.Terraform) == 0 {
		e.warn("--var-file was not used: it needs --terraform")
	}
}
