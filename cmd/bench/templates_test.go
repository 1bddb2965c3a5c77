//go:build real

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const siteTemplate = `server {
    listen {{ port + NUMBER }};
    server_name {{ names | map('lower') | join(' ') }};
{% for name, value in options | dictsort %}
    {{ name }} {{ value | default('off') }};
{% endfor %}
{% for u in upstreams if u.weight > 1 %}
    upstream {{ u.host }} weight={{ u.weight }}{{ ' backup' if loop.last else '' }};
{% endfor %}
{% if tls %}
    ssl_certificate /etc/ssl/{{ names[0] | replace('.', '_') }}.pem;
{% endif %}
}
`

// renderInPython writes each file whose text differs. Its second argument is the number of templates.
const renderInPython = `import jinja2, json, os, sys
os.chdir(sys.argv[1])
variables = json.load(open("vars.json"))
environment = jinja2.Environment(loader=jinja2.FileSystemLoader("."), trim_blocks=True, keep_trailing_newline=True)
for i in range(1000):
    text = environment.get_template(f"{i % int(sys.argv[2])}.j2").render(variables)
    path = f"theirs/{i}"
    if not os.path.exists(path) or open(path).read() != text:
        open(path, "w").write(text)
`

func BenchmarkTemplates(b *testing.B) {
	dir := b.TempDir()
	ours, theirs := templateContenders(b, dir, 1000)
	times := race(b, 9, ours, theirs)
	faster("1,000 templates, nothing to change", "Jinja2", times[0], times[1], 10)
	times = race(b, 9, afresh(b, ours, dir+"/ours"), afresh(b, theirs, dir+"/theirs"))
	faster("1,000 templates, first run, durable", "Jinja2", times[0], times[1], 10)
	ours, theirs = templateContenders(b, b.TempDir(), 1)
	times = race(b, 9, ours, theirs)
	faster("One template for 1,000 files, nothing to change", "Jinja2", times[0], times[1], 10)
}

// templateContenders gives two that have each made the same 1,000 files of some number of templates.
func templateContenders(b *testing.B, dir string, templates int) (ours, theirs contender) {
	state := "resources:\n"
	for i := range 1000 {
		state += fmt.Sprintf("  f%d: {file: {path: ours/%[1]d, template: %d.j2}}\n", i, i%templates)
	}
	for i := range templates {
		testbed.Write(b, fmt.Sprintf("%s/%d.j2", dir, i), strings.Replace(siteTemplate, "NUMBER", fmt.Sprint(i), 1), 0o644)
	}
	options := map[string]int{}
	var upstreams []string
	for i := range 10 {
		options[fmt.Sprint("option", i)] = i
		upstreams = append(upstreams, fmt.Sprintf(`{"host": "host%d", "weight": %[1]d}`, i))
	}
	const variables = `{"port": 8000, "tls": true, "names": ["A.test", "b.test"], "options": %s, "upstreams": [%s]}`
	testbed.Write(b, dir+"/vars.json", fmt.Sprintf(variables, modules.JSON(options), strings.Join(upstreams, ",")), 0o644)
	testbed.Write(b, dir+"/trueup.yaml", state, 0o644)
	ours = contender{argv: trueup(b, "apply", dir, "--var-file", dir+"/vars.json")}
	theirs = contender{argv: []string{"/usr/bin/python3", "-c", renderInPython, dir, fmt.Sprint(templates)}}
	race(b, 1, afresh(b, ours, dir+"/ours"), afresh(b, theirs, dir+"/theirs"))
	testbed.Run(b, "diff", "-r", dir+"/ours", dir+"/theirs")
	return ours, theirs
}

// afresh empties a folder before each run.
func afresh(b *testing.B, c contender, dir string) contender {
	earlier := c.before
	c.before = func() {
		if earlier != nil {
			earlier()
		}
		testbed.Must(b, os.RemoveAll(dir))
		testbed.Must(b, os.Mkdir(dir, 0o755))
	}
	return c
}
