package settings_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/settings"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func edit(path, text, values string) (string, error) {
	file := settings.File{Path: path, Format: settings.FormatOf(path)}
	return file.Edit(text, testbed.Sure(settings.Declared([]byte(values))))
}

// Each case also runs with CRLF. An empty want is the text as it was.
var edits = []struct{ name, path, text, values, want string }{
	{"ini keeps the separator and a comment", "a.ini", "[s]\na  =  1  ; why\nb=2\n", `{"s": {"a": 5}}`, "[s]\na  =  5  ; why\nb=2\n"},
	{"ini adds to the section, in its layout", "a.ini", "[s]\n\ta = 1\n\n# next\n[t]\nx=1\n", `{"s": {"b": {"=": "no"}}}`, "[s]\n\ta = 1\n\tb = no\n\n# next\n[t]\nx=1\n"},
	{"ini adds a key and a section", "a.ini", "[z]\nx=1\n", `{"a": {"k": "v"}, "z": {"y": 2}}`, "[z]\nx=1\ny=2\n\n[a]\nk=v\n"},
	{"ini makes a file", "a.ini", "", `{"s": {"k": "v"}, "top": 1}`, "top = 1\n\n[s]\nk = v\n"},
	{"ini puts a top key above the first section", "a.ini", "# of s\n[s]\na=1\n", `{"top": 1}`, "top=1\n# of s\n[s]\na=1\n"},
	{"ini repeats a key for a list", "a.service", "[S]\nA=1\nB=2\nA=3\n", `{"S": {"A": ["", "x", "y"]}}`, "[S]\nA=\nB=2\nA=x\nA=y\n"},
	{"ini leaves one line of a repeated key", "a.ini", "[s]\na=1\n[t]\n[s]\na=2\n", `{"s": {"a": 2}}`, "[s]\na=2\n[t]\n[s]\n"},
	{"systemd has no comment after a value", "a.service", "[S]\nRun=a ; b\n", `{"S": {"Run": "a"}}`, "[S]\nRun=a\n"},
	{"ini replaces continued lines", "a.repo", "[r]\nurl=http://a\n  http://b?x=1\nn=a \\\nb\non=1\n", `{"r": {"url": "c", "n": null}}`, "[r]\nurl=c\non=1\n"},
	{"ini keeps quotes", "postgresql.conf", "listen = 'localhost'\t# 'x'\nport = '1'\n", `{"listen": "*", "port": 1}`, "listen = '*'\t# 'x'\nport = '1'\n"},
	{"postgresql gets the quotes that it needs", "postgresql.conf", "a = 'x' # why\nb = 1\n", `{"a": "it's", "b": "%m ", "c": "*", "d": "", "e": "1.5GB", "f": "pg_catalog.english"}`,
		"a = 'it''s' # why\nb = '%m '\nc = '*'\nd = ''\ne = '1.5GB'\nf = 'pg_catalog.english'\n"},
	{"postgresql compares meanings", "postgresql.conf", "a = 'x, y'\nb = 'x'\nc = Etc/UTC\nd = 8MB\nDateStyle = 0.5\n", `{"a": "x, y", "b": "'x'", "c": "Etc/UTC", "d": "8MB", "datestyle": 0.5}`, ""},
	{"systemd keeps several words apart", "a.service", "[S]\nE=\"A=1\"\n", `{"S": {"E": "A=1 B=2"}}`, "[S]\nE=A=1 B=2\n"},
	{"ini replaces all of an indented list", "a.ini", "[s]\na =\n  x\n  y=1\nb =\n  z==1\nc = 1\n", `{"s": {"a": null, "b": null}}`, "[s]\nc = 1\n"},
	{"networkd keeps its routes", "a.network", "[N]\nA=1\n[Route]\nG=1\n[Route]\nG=2\n", `{"N": {"A": 2}}`, "[N]\nA=2\n[Route]\nG=1\n[Route]\nG=2\n"},
	{"ini has bare flags", "my.cnf", "[d]\nskip-a\nskip-b\n!includedir /x\n", `{"d": {"skip-a": true, "skip-b": 0}}`, "[d]\nskip-a\nskip-b = 0\n!includedir /x\n"},
	{"ini fills an empty value", "a.ini", "a =   # none\nb = 1\n", `{"a": "x", "b": "p #q"}`, "a = x   # none\nb = p #q\n"},
	{"ini removes a section", "a.ini", "[s]\na=1\n# kept\n[t]\nb=1", `{"s": null, "u": {"x": null}, "t": {"b": 2}}`, "# kept\n[t]\nb=2"},

	{"spaced ignores case, and stays above Match", "sshd_config", "port 22\n\n# sftp\nMatch User x\n\tPort 1\n", `{"Port": 2, "UsePAM": {"=": "yes"}}`, "port 2\nUsePAM yes\n\n# sftp\nMatch User x\n\tPort 1\n"},
	{"spaced has blocks", "sshd_config", "A 1\nMatch User x\n\tA 2\n", `{"Match User x": {"B": 3}, "Match Group y": {"C": 4}}`, "A 1\nMatch User x\n\tA 2\n\tB 3\n\nMatch Group y\n    C 4\n"},
	{"spaced keeps alignment", "login.defs", "UMASK\t\t022\n#X 1\nY=1\n", `{"UMASK": {"=": "027"}, "Y": 1}`, "UMASK\t\t027\n#X 1\nY=1\n"},

	{"env keeps text text", ".env", "A=1 # c\nB=\"x\"\n", `{"A": "a b", "B": "y", "C": "$(id)", "D": "it's $x"}`, "A=\"a b\" # c\nB=\"y\"\nC='$(id)'\nD=\"it's \\$x\"\n"},
	{"env compares meanings", ".env", "export A='a b'\nB=a\\ b\nC=a b\nD=\"a\"' 'b\n", `{"A": "a b", "B": "a b", "C": "a b", "D": "a b"}`, ""},
	{"env passes over code", "/etc/default/x", "if x; then\n  A=`a b`; B=1\nfi\nM=\"1\nA=2\"\nexport Z=1\n", `{"A": 3, "M": null, "N": 1}`, "if x; then\n  A=3; B=1\nfi\nexport Z=1\nexport N=1\n"},

	{"json changes only the value", "a.json", "{\n    \"a\" : 1.0, // why\n    \"b\": [1,2]\n}\n", `{"a": 1, "b": [3, 4]}`, "{\n    \"a\" : 1.0, // why\n    \"b\": [3, 4]\n}\n"},
	{"json adds after a comment", "a.json", "{\n\t\"a\": 1 // why\n}", `{"b": {"c": {"=": "yes"}}}`, "{\n\t\"a\": 1, // why\n\t\"b\": {\n\t\t\"c\": true\n\t}\n}"},
	{"json removes with the right comma", "a.json", "{\n  \"a\": 1,\n  \"b\": 2,\n  \"c\": 3\n}\n", `{"b": null, "c": null}`, "{\n  \"a\": 1\n}\n"},
	{"json on one line", "a.json", "{\"a\": 1, \"b\": {}, \"c\": 3}\n", `{"a": null, "b": {"x": "\n"}, "d": 4}`, "{\"b\": {\"x\": \"\\n\"}, \"c\": 3, \"d\": 4}\n"},
	{"json makes a file", "a.json", "", `{"a": {"b": 1, "c": null}}`, "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n"},

	{"yaml keeps quotes and comments", "a.yaml", "é: 'x'  # why\nb:   1\nc:\n", `{"é": "y", "b": "2", "c": {"=": "yes"}}`, "é: 'y'  # why\nb:   \"2\"\nc: yes\n"},
	{"yaml adds at each depth", "a.yaml", "a:\n    b: |\n      # text\n\n# end\n", `{"a": {"c": {"d": 1}}, "e": ["x"]}`, "a:\n    b: |\n      # text\n    c:\n        d: 1\ne:\n    - x\n\n# end\n"},
	{"yaml keeps an indented comment out of a text", "a.yaml", "a: 1\n      # note\n", `{"a": "x\ny\n"}`, "a: \"x\\ny\\n\"\n      # note\n"},
	{"yaml keeps the layout of a list", "a.yaml", "a: # why\n- 1\n- 2\nb: [1]\n", `{"a": [3], "b": [4, "x,y"]}`, "a: # why\n- 3\nb: [4, 'x,y']\n"},
	{"yaml makes a mapping of a scalar, and back", "a.yaml", "a: 1 # why\nb:\n  c: 1\n", `{"a": {"x": 1}, "b": 2}`, "a: # why\n  x: 1\nb: 2\n"},
	{"yaml keeps an emptied mapping one", "a.yaml", "a:\n  b: 1\nc: {d: 1, e: 2}\n", `{"a": {"b": null}, "c": {"d": null, "f": 3}}`, "a: {}\nc: {e: 2, f: 3}\n"},
	{"yaml overrides a merged key", "a.yaml", "x: &x {a: 1, b: 1}\ny:\n  <<: *x\n", `{"y": {"a": 1, "b": 2}}`, "x: &x {a: 1, b: 1}\ny:\n  <<: *x\n  b: 2\n"},
	{"yaml keeps the value of a block with no last newline", "a.yaml", "a: | # why\n  x\n  y", `{"b": 1}`, "a: |- # why\n  x\n  y\nb: 1\n"},
	{"yaml leaves such a block if it stays last", "a.yaml", "b: 0\na: |\n  x", `{"b": 1}`, "b: 1\na: |\n  x"},
	{"yaml compares meanings", "a.yaml", "---\na: yes\nb: 1.50\nc: \"x\"\nd: 0644\n", `{"a": true, "b": 1.5, "c": "x", "d": {"=": "0644"}}`, ""},

	{"toml changes only the value", "a.toml", "a = 'x' # why\n[t]\nb = 0x10\nc = [\n    1,\n]\n", `{"a": "y", "t": {"b": 16, "c": [2, 3]}}`, "a = 'y' # why\n[t]\nb = 0x10\nc = [\n    2,\n    3,\n]\n"},
	{"toml keeps a date a date", "a.toml", "a = 2020-01-01\nb = [07:00:00]\nc = 2020-01-01\nd = '2020-01-01'\n",
		`{"a": {"=": "2021-02-03T04:05:06Z"}, "b": ["08:00:00"], "c": "2020-13-01", "d": "2021-01-01"}`,
		"a = 2021-02-03T04:05:06Z\nb = [08:00:00]\nc = \"2020-13-01\"\nd = '2021-01-01'\n"},
	{"toml adds keys and tables", "a.toml", "# of z\n[z]\n  a = 1\n", `{"k": 1, "n": {"io.x": {"v": true}}, "z": {"b": 2}}`, "k = 1\n\n# of z\n[z]\n  a = 1\n  b = 2\n\n[n.\"io.x\"]\nv = true\n"},
	{"toml has dotted keys and inline tables", "a.toml", "a.b = 1\ni = { x = 1, y.z = 2 }\n", `{"a": {"c": 2}, "i": {"x": null, "y": {"w": 3}}}`, "a.b = 1\na.c = 2\ni = { y.z = 2, y.w = 3 }\n"},
	{"toml gives an implied table its header", "a.toml", "[a.b]\nx = 1\n", `{"a": {"k": 1}}`, "[a.b]\nx = 1\n\n[a]\nk = 1\n"},
	{"toml replaces an array of tables", "a.toml", "[[p]]\nn = 1\n[p.q]\nr = 1\n[z]\n[[p]]\nn = 2\n", `{"p": [{"n": 3}]}`, "[[p]]\nn = 3\n[z]\n"},
}

func TestEdits(t *testing.T) {
	for _, c := range edits {
		for _, ending := range []string{"\n", "\r\n"} {
			if c.text == "" && ending != "\n" {
				continue
			}
			text := strings.ReplaceAll(c.text, "\n", ending)
			want := cmp.Or(strings.ReplaceAll(c.want, "\n", ending), text)
			got, err := edit(c.path, text, c.values)
			if err != nil || got != want {
				t.Errorf("%s: got %q, %v\nwant %q", c.name, got, err, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ path, text, values, want string }{
		{"a.json", "{\"a\": hunter2}", `{"a": 1}`, "it cannot be read as json: there is a fault at line 1, column 7"},
		{"a.json", "[]", `{"a": 1}`, "not an object"},
		{"a.json", `{"a": 1, "a": 2}`, `{"a": 1}`, "it has a twice"},
		{"a.yaml", "a: 1\n---\nb: 1\n", `{"a": 1}`, "several documents"},
		{"a.yaml", "a: &v 1\nb: *v\n", `{"a": 2}`, "would also change a key that is not declared"},
		{"a.yaml", "a: &v [*v]\n", `{"a": 2}`, "or for themselves"},
		{"a.toml", "a = 1\na = 2\n", `{"a": 1}`, "line 2"},
		{"a.toml", "[a]\n[a]\n", `{"b": 1}`, "line 2"},
		{"a.toml", "a.b = 1\n[a]\n", `{"b": 1}`, "line 2"},
		{"a.toml", "a = {}\n[a.b]\n", `{"b": 1}`, "line 2"},
		{"a.toml", "a = {}\na.b = 1\n", `{"b": 1}`, "line 2"},
		{"a.toml", "[a.b]\n[[a]]\n", `{"b": 1}`, "line 2"},
		{"a.toml", "a = 1\nc = 2020-13-01\n", `{"b": 1}`, "line 2"},
		{"a.toml", "", `{"a": [null]}`, "TOML has no null"},
		{"a.ini", "", `{"s": {"a": "1\n[admin]"}}`, "holds a line break"},
		{"a.ini", "", `{"s": {"a = b": 1}}`, "cannot be a key"},
		{"a.ini", "", `{"s": {"t": {"a": 1}}}`, "nested too deeply"},
		{"a.ini", "[s]\na=1\n", `{"s": 1}`, "s is a section there"},
		{"a.network", "[Route]\nG=1\n[Route]\nG=2\n", `{"Route": {"G": 3}}`, "it has Route twice"},
		{"sshd_config", "", `{"Port": {"a": 1}}`, "cannot hold keys"},
		{".env", "A=\"x\n", `{"B": 1}`, "never closed"},
		{".env", "A=1 B=2\n", `{"A": null}`, "shares its line"},
		{".env", "", `{"A-B": 1}`, "cannot name a variable"},
	} {
		got, err := edit(c.path, c.text, c.values)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %q gives %q, %v; want %q", c.values, c.text, got, err, c.want)
		}
	}
}

// With quadratic work this takes minutes.
func TestALargeTOMLFileIsQuick(t *testing.T) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&text, "key%d = %[1]d\n", i)
	}
	start := time.Now()
	testbed.Sure(edit("a.toml", text.String(), `{"key7": 8}`))
	testbed.Equal(t, "it takes under 20 s", time.Since(start) < 20*time.Second, true)
}
