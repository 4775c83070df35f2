package action

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/internal/render"
)

const (
	// largestSummary stays under the 1 MiB beyond which GitHub drops the whole summary.
	largestSummary = 1000 << 10
	// resultFolder is not hidden, since actions/upload-artifact would leave it out.
	resultFolder = "evolve-deploy-results"
)

// reportInJob reports a result everywhere that needs no network.
func (s *step) reportInJob(result *deploy.Result) {
	result.Warnings = append(result.Warnings, s.warnings...)
	for _, text := range s.warnings {
		s.runner.annotate(levelWarning, annotation{title: "evolve-deploy", text: text})
	}
	s.setOutputs(result)
	s.setHeadline(render.Headline(result))
	s.summarise(result)
}

func (s *step) summarise(result *deploy.Result) {
	summary := render.Markdown(result, render.MarkdownOptions{Limit: largestSummary, Charts: true, Notes: s.notes})
	s.noteReportError(s.runner.appendTo(summaryFile, summary))
	s.runner.print(render.Text(result, render.TextOptions{}))
	for _, note := range s.notes {
		s.runner.annotate(levelNotice, annotation{title: "evolve-deploy", text: note})
	}
	for _, refusal := range result.Refusals {
		a := annotation{title: strings.TrimSuffix(string(refusal.Code)+": "+refusal.Target, ": "), text: refusal.Problem + "\n" + refusal.Fix}
		if refusal.File != "" {
			a.file, a.line = s.workspace.inRepository(s.options.Process.Path(refusal.File)), refusal.Line
		}
		s.runner.annotate(levelError, a)
	}
	if result.ExitCode != deploy.ExitOK && len(result.Refusals) == 0 {
		s.runner.annotate(levelError, annotation{title: "evolve-deploy", text: strings.Join(append([]string{render.Headline(result)}, result.Errors...), "\n")})
	}
}

// endIgnored ends a run that had nothing to do.
func (s *step) endIgnored(ctx context.Context, reason ignored) int {
	s.setOutputs(s.options.NewResult())
	s.setHeadline(string(reason))
	notes, below := slices.Concat(s.warnings, s.notes), ""
	for _, note := range notes {
		below += "\n\n" + render.Escape(strings.ReplaceAll(note, "`", ""))
	}
	text := string(reason) + below // the reason is the action's own words
	s.noteReportError(s.runner.appendTo(summaryFile, text))
	s.runner.print(render.Plain(strings.Join(append([]string{string(reason)}, notes...), "\n")))
	if reason == errHelp {
		text = "These are the commands." + below
	}
	if s.event.runURL != "" {
		text += "\n\n[The run](" + s.event.runURL + ")"
	}
	s.reply(ctx, text)
	return deploy.ExitOK
}

// setHeadline may be called again: the runner keeps an output's last value.
func (s *step) setHeadline(text string) {
	s.noteReportError(s.runner.set(outputFile, "headline", render.Plain(text)))
}

func (s *step) setOutputs(result *deploy.Result) {
	changed, services, urls := len(result.Written) > 0, []string{}, map[string]string{}
	for _, target := range result.Targets {
		if differs(target) && !slices.Contains(services, target.Service) {
			services = append(services, target.Service)
		}
		switch target.Outcome {
		case deploy.Released, deploy.Restarted, deploy.Staged, deploy.Stranded:
			changed = true
		case deploy.Planned, deploy.Restored: // by a plan or an abort; a failure leaves things as they were
			changed = changed || result.ExitCode != deploy.ExitFailed
		}
		if target.Outcome == deploy.Staged && target.URL != "" {
			urls[target.Service] = cmp.Or(urls[target.Service], target.URL)
		}
	}
	s.noteFailure(resultLost, s.writeResult(result))
	// Strings always encode.
	servicesJSON, _ := json.Marshal(services)
	urlsJSON, _ := json.Marshal(urls)
	for _, output := range [][2]string{
		{"outcome", string(result.Outcome)}, {"changed", strconv.FormatBool(changed)},
		{"services", string(servicesJSON)}, {"urls", string(urlsJSON)}, {"result-file", s.resultFile},
	} {
		s.noteReportError(s.runner.set(outputFile, output[0], output[1]))
	}
}

// differs leaves out a target that was skipped because it could not be read.
func differs(target deploy.TargetResult) bool {
	return target.Outcome != deploy.Unchanged && (target.Outcome != deploy.Skipped || target.From != "")
}

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9]+`)

const resultLost = "cannot write the result file"

// keepUnfinished leaves a result file that the next run can start from, should no final one follow.
func (s *step) keepUnfinished(result *deploy.Result) error {
	err := s.writeResult(result)
	if err == nil {
		err = s.runner.set(outputFile, "result-file", s.resultFile)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", resultLost, err)
	}
	return nil
}

// writeResult gives each step of a job a file of its own.
func (s *step) writeResult(result *deploy.Result) error {
	folder := filepath.Join(string(s.workspace), resultFolder)
	if err := s.workspace.mkdir(folder); err != nil {
		return err
	}
	if info, err := os.Lstat(folder); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is in the way, and is not a folder", resultFolder)
	}
	ignore := filepath.Join(folder, ".gitignore")
	_ = os.Remove(ignore) // the checkout may have brought a link
	if err := s.workspace.write(ignore, []byte("*\n")); err != nil {
		return err
	}
	file := cmp.Or(s.resultFile, resultFolder+"/"+freeName(folder, result))
	if err := s.workspace.write(filepath.Join(string(s.workspace), file), render.JSON(result)); err != nil {
		return err
	}
	s.resultFile = file
	return nil
}

// freeName is a name for a result's file that no earlier step has taken.
func freeName(folder string, result *deploy.Result) string {
	stem := notInFileName.ReplaceAllString(fmt.Sprintf("%.60s-%s", result.Environment, result.Command), "-")
	stem = cmp.Or(strings.Trim(stem, "-"), "result")
	name := stem + ".json"
	for n := 2; ; n++ {
		if _, err := os.Lstat(filepath.Join(folder, name)); err != nil {
			return name
		}
		name = fmt.Sprintf("%s-%d.json", stem, n)
	}
}
