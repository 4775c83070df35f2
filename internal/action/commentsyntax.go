package action

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/org/evolve-deploy/deploy"
	"github.com/org/evolve-deploy/deploy/config"
)

const (
	trigger     = "/deploy"
	longestLine = 4096

	// A phone's keyboard curls quotes.
	openingQuotes = `"'“‘`
	inQuotes      = `"(?:\\.|[^"\\])+"|'(?:\\.|[^'\\])+'|“(?:\\.|[^”\\])+”|‘(?:\\.|[^’\\])+’`
	notSpace      = `[^\s\v\x{85}\p{Z}]`
)

// verbs is not read from the command table, so that no new command is open to comments by default.
var verbs = map[string]deploy.Command{
	"plan": deploy.Diff, "stage": deploy.Stage, "promote": deploy.Promote,
	"abort": deploy.Abort, "rollback": deploy.Rollback, "status": deploy.Status, "history": deploy.History,
	"restart": deploy.Restart, "hold": deploy.Hold, "unhold": deploy.Unhold,
}

var (
	plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)
	commitID  = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

	commentWord = regexp.MustCompile(`(?:` + inQuotes + `)` + notSpace + `*|` + notSpace + `+`)
	quotedName  = regexp.MustCompile(`^(?:` + inQuotes + `)$`)
	escapedRune = regexp.MustCompile(`\\(.)`)

	// commandStart matches a line that begins as a command does, or as the rest of one.
	commandStart = regexp.MustCompile(`(?i)^\s*(?:` + trigger + `(?:$|[\s\p{Z}])|--\pL|[\pL\pN_][\pL\pN_.-]*=\w)`)
)

// commentCommand is a command in a comment. Its environment may be any text, and its other names are plain.
// Each is only compared with the names that the workflow and the config have.
type commentCommand struct {
	help        bool
	command     deploy.Command // "" if there is no verb
	environment string
	set         map[string]string
	only        []string
	sha         string
	dryRun      bool
	reason      string // of a hold or an unhold
}

// firstLine returns the words after the trigger on a comment's first line, if it starts with that.
func firstLine(body string) (rest []string, addressed bool) {
	if end := strings.IndexFunc(body, isLineBreak); end >= 0 {
		body = body[:end]
	}
	words := commentWord.FindAllString(body, -1)
	if len(words) == 0 || !strings.EqualFold(words[0], trigger) || !strings.HasPrefix(body, words[0]) {
		return nil, false
	}
	return words[1:], true
}

// unreadWarnings tells of the lines below a comment's first that look like a command, if there are any.
func unreadWarnings(body string) []string {
	var numbers []string
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(body), "\n") {
		if i > 0 && commandStart.MatchString(line) {
			numbers = append(numbers, strconv.Itoa(i+1))
		}
	}
	noun := "line"
	if len(numbers) == 0 {
		return nil
	} else if len(numbers) > 1 {
		noun = "lines"
	}
	return []string{fmt.Sprintf("Only a comment's first line is read, so nothing was done for %s %.60s. Write each command on one line, in a comment of its own.", noun, strings.Join(numbers, ", "))}
}

// readEnvironment takes the quotes off a word. Without them, a word that looks like an option is no name.
func readEnvironment(word string) (string, error) {
	switch {
	case quotedName.MatchString(word):
		runes := []rune(word)
		return escapedRune.ReplaceAllString(string(runes[1:len(runes)-1]), "$1"), nil
	case strings.IndexAny(word, openingQuotes) == 0:
		return "", errors.New("the environment's quotes are empty, or do not close at the end of its name")
	case word == "" || strings.HasPrefix(word, "--") || strings.Contains(word, "="):
		return "", errors.New("the command names no environment")
	}
	return word, nil
}

// environmentWord is how a comment names an environment.
func environmentWord(name string) string {
	if word := strings.ToLower(name); plainName.MatchString(name) && verbs[word] == "" && word != "help" {
		return name
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
}

func parseCommentCommand(rest []string) (commentCommand, error) {
	w := commentCommand{set: map[string]string{}}
	if len(strings.Join(rest, " ")) > longestLine {
		return w, fmt.Errorf("the command is over %d characters long", longestLine)
	}
	if len(rest) > 0 && strings.EqualFold(rest[0], "help") {
		if len(rest) > 1 {
			return w, errors.New("help takes no further words")
		}
		return commentCommand{help: true}, nil
	}
	if len(rest) > 0 {
		if w.command = verbs[strings.ToLower(rest[0])]; w.command != "" {
			rest = rest[1:]
		}
	}
	var err error
	if w.environment, err = readEnvironment(cmp.Or(rest[:min(len(rest), 1)]...)); err != nil {
		return w, err
	}
	rest = rest[1:]
	if w.command.Has(deploy.ChangesHold) {
		w.reason, err = reasonOf(rest)
		return w, err
	}
	for len(rest) > 0 {
		if strings.EqualFold(rest[0], "--dry-run") {
			w.dryRun, rest = true, rest[1:]
			continue
		}
		name, value, joined := strings.Cut(rest[0], "=")
		flag := strings.ToLower(name)
		if rest = rest[1:]; !joined && len(rest) > 0 && strings.HasPrefix(flag, "--") {
			value, rest = rest[0], rest[1:]
		}
		switch {
		case flag == "--only":
			err = w.addOnly(value)
		case flag == "--override-policy":
			err = errCommentOverrides
		case flag == "--sha":
			err = w.addSHA(strings.ToLower(value))
		case joined && plainName.MatchString(name):
			err = w.addVersion(name, value)
		default:
			err = fmt.Errorf("%.60q is none of service=version, --only, --sha and --dry-run", name)
		}
		if err != nil {
			return w, err
		}
	}
	return w, nil
}

func (w *commentCommand) addOnly(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		if !plainName.MatchString(name) {
			return errors.New("--only takes services with commas and no spaces between them, as in --only a,b")
		}
		if !slices.Contains(w.only, name) {
			w.only = append(w.only, name)
		}
	}
	return nil
}

func (w *commentCommand) addSHA(sha string) error {
	if !commitID.MatchString(sha) || w.sha != "" {
		return errors.New("--sha takes one commit, of seven or more hex digits")
	}
	w.sha = sha
	return nil
}

func (w *commentCommand) addVersion(service, version string) error {
	if err := config.CheckVersion(version); err != nil {
		return fmt.Errorf("%s: %w", service, err)
	}
	if cmp.Or(w.set[service], version) != version {
		return fmt.Errorf("%s is given two versions", service)
	}
	w.set[service] = version
	return nil
}

const helpText = "| Comment | Does |\n|---|---|\n" +
	"| `/deploy ENV` | releases this pull request's versions |\n" +
	"| `/deploy plan ENV` | shows what that would change |\n" +
	"| `/deploy stage ENV` | brings them up and tests them, with no traffic |\n" +
	"| `/deploy promote ENV` | gives what is staged the traffic |\n" +
	"| `/deploy abort ENV` | takes back what is staged |\n" +
	"| `/deploy rollback ENV` | goes back to the version that served before, or to the one named |\n" +
	"| `/deploy restart ENV` | starts new instances of what runs |\n" +
	"| `/deploy hold ENV REASON` | stops releases, until `/deploy unhold ENV` |\n" +
	"| `/deploy status ENV` | shows what runs |\n" +
	"| `/deploy history ENV` | shows who released what |\n" +
	"| `/deploy help` | shows this |\n\n" +
	"All but hold may be followed by `service=version` words, `--only a,b` and `--sha SHA`; abort, rollback and restart also by `--dry-run`. An ENV with a space goes in quotes. Only the first line is read."
