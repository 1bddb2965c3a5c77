package fstab

import (
	"math/rand/v2"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestAnEditKeepsAllOtherBytes(t *testing.T) {
	const head, tail = "\uFEFF# static\r\n\r\nnonsense\n", "\n/dev/b /b/c xfs"
	for _, c := range []struct {
		line, want string
		edit       func(*Entry)
	}{
		{" UUID=\"1\"\t/a/  ext4 \tro  0  2 # data\r", " UUID=\"1\"\t/a/  ext4 \trw,noatime  0  2 # data\r", func(e *Entry) { e.Options = "rw,noatime" }},
		{"x /a tmpfs # short", "x /a tmpfs defaults 0 2 # short", func(e *Entry) { e.Pass = 2 }},
		{"x /a tmpfs ro", `\043my\040disk\134 /a tmpfs ro`, func(e *Entry) { e.Source = `#my disk\` }},
	} {
		table := Parse(head + c.line + tail)
		e := table.At("/a")[0]
		testbed.Equal(t, "the table without it", table.Without([]Entry{e}), head+tail[1:])
		c.edit(&e)
		testbed.Equal(t, "the table", table.With(e), head+c.want+tail)
	}
}

func TestANewEntryGoesAboveThoseBelowIt(t *testing.T) {
	table := Parse("a /srv2 x\nb /srv/b x")
	e := Entry{Source: "n", Path: "/srv", Type: "t", Options: "o"}
	testbed.Equal(t, "the table", table.With(e), "a /srv2 x\nn /srv t o 0 0\nb /srv/b x")
	e.Path = "/opt"
	testbed.Equal(t, "the table", table.With(e), "a /srv2 x\nb /srv/b x\nn /opt t o 0 0\n")
}

func TestAnyTextStaysOneField(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{" ", "\t", "\n", "\r", "#", `\`, `\040`, `"`, "a", "é", "\u00a0"}
	text := func() (text string) {
		for range 1 + random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 500 {
		e := Entry{Source: text(), Path: "/" + text(), Type: "x", Options: text()}
		written := Parse("# head\n").With(e)
		e.Line = 2
		testbed.Same(t, written, Parse(written).Entries, e)
	}
}

func TestACommaInQuotesSplitsNoOption(t *testing.T) {
	testbed.Same(t, "the options", SplitOptions(`ro, context="a:c1,c2",,`, "nodev"), "ro", `context="a:c1,c2"`, "nodev")
}
