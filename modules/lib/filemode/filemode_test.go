package filemode_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func randomMode(random *rand.Rand) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	clauses := make([]string, 1+random.IntN(3))
	for i := range clauses {
		clauses[i] = pick("", "u", "g", "o", "a", "go", "ug")
		for range 1 + random.IntN(2) {
			clauses[i] += pick("+", "-", "=") + pick("", "r", "w", "x", "rw", "rX", "rwX", "wx", "s", "rxs", "t", "u", "g")
		}
	}
	return strings.Join(clauses, ",")
}

func TestSymbolicModesAreThoseOfChmod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir()
	testbed.Write(t, dir+"/file", "", 0o644)
	testbed.Must(t, os.Mkdir(dir+"/folder", 0o755))
	script := "umask 022; cd " + dir + "\n"
	var want []string
	for len(want) < 300 {
		text := randomMode(random)
		mode, err := filemode.Parse(text)
		if err != nil {
			continue
		}
		old := random.Uint32N(0o10000)
		script += fmt.Sprintf("chmod =%o file folder; chmod -- %s file folder 2>/dev/null; stat -c '%[1]o %[2]s %%a' file folder\n", old, text)
		want = append(want, fmt.Sprintf("%o %s %o", old, text, mode.ForFile(old)), fmt.Sprintf("%o %s %o", old, text, mode.ForFolder(old)))
	}
	got := strings.Split(testbed.Run(t, "sh", "-c", script+"chmod 700 folder"), "\n")
	for i := range want {
		testbed.Equal(t, "the old mode, the change and the result", want[i], got[i])
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"rw-r--r--": "not a mode", "u": "not a mode", "u=rw,": "not a mode", "u=rq": "not a mode", "0888": "not a mode", "u=gr": "not a mode",
		"u=g,g=o": "its own result", "g+X,u+x": "its own result",
	} {
		_, err := filemode.Parse(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestWhichModesSayWhoReads(t *testing.T) {
	for text, want := range map[string]bool{"": false, "u+x": false, "go-w": false, "0644": true, "u=rw,go=": true, "a+r": true} {
		testbed.Equal(t, text, filemode.Of(text).SaysWhoReads(), want)
	}
}
