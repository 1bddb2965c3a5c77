package report

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Prometheus writes metrics for node_exporter's textfile collector. The time
// of the last success, the outcome during a pause, and the state's name if this run could not tell it, carry over from options.Previous.
func Prometheus(w io.Writer, d *Document, options Options) error {
	name := labelValue(d.Name)
	lastSuccess := "0"
	lastSuccessLine := regexp.MustCompile(`(?m)^trueup_last_success_timestamp_seconds\{state="(.*)",mode="\w+"\} (\d+)$`)
	m := lastSuccessLine.FindSubmatch(options.Previous)
	if m != nil {
		name = cmp.Or(name, string(m[1]))
		lastSuccess = string(m[2])
	}
	// With no name, the files of two states would hold the same series.
	name = cmp.Or(name, labelValue(options.DefaultName))
	now := fmt.Sprint(options.Time.Unix())
	succeeded := d.Succeeded()
	if d.Paused != "" {
		succeeded = !regexp.MustCompile(`(?m)^trueup_last_run_success\{.*\} 0$`).Match(options.Previous)
	} else if succeeded {
		lastSuccess = now
	}
	var out strings.Builder
	labels := fmt.Sprintf(`state="%s",mode="%s"`, name, d.Mode)
	describe := func(metric, help string) {
		fmt.Fprintf(&out, "# HELP trueup_%s %s\n# TYPE trueup_%[1]s gauge\n", metric, help)
	}
	gauge := func(metric, help, value string) {
		describe(metric, help)
		fmt.Fprintf(&out, "trueup_%s{%s} %s\n", metric, labels, value)
	}
	gauge("last_run_timestamp_seconds", "When the last run ended.", now)
	gauge("last_success_timestamp_seconds", "When a run last ended without failure, or 0.", lastSuccess)
	gauge("last_run_success", "Whether the last run ended without failure.", flag(succeeded))
	gauge("last_run_duration_seconds", "How long the last run took.", seconds(d.DurationMS))
	gauge("problems", "Faults of the state files or of the last run as a whole.", fmt.Sprint(len(d.Problems)))
	gauge("paused", "Whether the last run did nothing because the schedule is paused.", flag(d.Paused != ""))
	b := d.Bundle
	if b != nil {
		gauge("bundle_stale", "Whether the last run used the last good bundle because the registry was down.", flag(b.Stale))
		gauge("bundle_verified", "Whether a trusted key has signed the bundle of the last run.", flag(b.Verified))
		gauge("bundle_undone", "Whether the reference names a bundle that this host has undone, and does not try again.", flag(b.Undone != ""))
		describe("bundle_info", "The bundle of the last run.")
		fmt.Fprintf(&out, "trueup_bundle_info{%s,reference=%q,digest=%q} 1\n", labels, b.Reference, b.Digest)
	}
	if b != nil && b.Undone != "" {
		describe("bundle_undone_info", "The bundle that this host has undone.")
		fmt.Fprintf(&out, "trueup_bundle_undone_info{%s,reference=%q,digest=%q} 1\n", labels, b.Reference, b.Undone)
	}
	describe("resources", "The resources of the last run, by status.")
	for _, status := range []Status{Unchanged, Pending, Changed, Failed, Skipped} {
		fmt.Fprintf(&out, "trueup_resources{%s,status=\"%s\"} %d\n", labels, status, d.Summary.of(status))
	}
	if d.Hosts != nil {
		describe("hosts", "The hosts of the last run, by status.")
		for _, status := range hostStatuses {
			fmt.Fprintf(&out, "trueup_hosts{%s,status=\"%s\"} %d\n", labels, status, len(d.hostsWith(status)))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// flag is the value of a gauge that says yes or no.
func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

func labelValue(text string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(Printable(text))
}
