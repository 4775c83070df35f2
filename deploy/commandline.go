package deploy

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// CommandLine is a command for the user to paste. It keeps the request's config, Dir, Vars
// and record, without which it would release something else, or leave drift.
func (r *Request) CommandLine(command Command, flags ...string) string {
	return r.commandLine(command, nil, flags...)
}

// commandLine is CommandLine, limited to one service if s is not nil.
func (r *Request) commandLine(command Command, s *service, flags ...string) string {
	words := append([]string{"evolve-deploy", string(command)}, r.configWords()...)
	if s != nil && len(r.Config.Services) > 1 {
		words = append(words, "--only", s.Name)
	}
	if !command.OnlyUsesRecord() {
		words = append(words, r.varWords()...)
	}
	words = append(words, flags...)
	switch {
	case !command.Has(ReadsRecord):
	case r.RecordRepository != "":
		words = append(words, "--record-repository", r.RecordRepository)
	case r.RecordFile != "":
		words = append(words, "--baseline", r.RecordFile, "--result", r.RecordFile)
	}
	for i, word := range words {
		if !shellSafe.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func (r *Request) configWords() []string {
	words := []string{r.Config.File}
	if dir := filepath.Clean(r.Dir); dir != "." {
		if inDir, err := filepath.Rel(dir, r.Config.File); err == nil {
			words[0] = inDir
		}
		words = append(words, "--dir", dir)
	}
	if name := r.Config.File[strings.LastIndexAny(r.Config.File, `/\`)+1:]; !strings.HasPrefix(name, r.Config.Environment+".") {
		words = append(words, "--env", r.Config.Environment)
	}
	return words
}

// varWords leaves the user to fill in a value that may be a secret.
func (r *Request) varWords() (words []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Vars)) {
		value := r.Vars[name]
		if credentialName.MatchString(name) || r.Redactor.Redact(value) != value || withoutURLCredentials(value) != value {
			value = "VALUE"
		}
		words = append(words, "--var", name+"="+value)
	}
	return words
}
