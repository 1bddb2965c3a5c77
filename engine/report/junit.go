package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Skipped *junitMessage `xml:"skipped"`
	Error   *junitMessage `xml:"error"`
	Failure *junitMessage `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes a test case for each resource and each problem. A change is no failure.
func JUnit(w io.Writer, d *Document, _ Options) error {
	suite := junitSuite{Name: Printable("trueup " + d.Mode + " " + d.Name), Time: seconds(d.DurationMS)}
	fault := func(name, message, text string) {
		message, rest, _ := strings.Cut(message, "\n")
		suite.Errors++
		suite.Cases = append(suite.Cases, junitCase{
			Name:  Printable(name),
			Class: "trueup",
			Time:  seconds(0),
			Error: &junitMessage{Message: Printable(message), Text: printableLines(rest + text)},
		})
	}
	for i, problem := range d.Problems {
		fault(fmt.Sprintf("problem %d %s", i+1, problem.String()), problem.Error(), problem.Excerpt)
	}
	if d.Interrupted {
		fault("run", "the run was interrupted", "")
	}
	for _, r := range d.Resources {
		c := junitCase{Name: Printable(r.ID) + r.where(Printable), Class: r.Kind, Time: seconds(r.DurationMS)}
		switch {
		case r.Status == Failed:
			suite.Failures++
			c.Failure = &junitMessage{Printable(r.Error), Details(r, false)}
		case r.Status == Skipped:
			suite.Skipped++
			c.Skipped = &junitMessage{Message: Printable(r.Reason)}
		case r.IsNews():
			c.Output = r.Outcome() + "\n" + Details(r, false)
		}
		suite.Cases = append(suite.Cases, c)
	}
	// Jenkins fails a build whose report holds no test.
	if len(suite.Cases) == 0 {
		suite.Cases = []junitCase{{Name: d.Mode, Class: "trueup", Time: seconds(d.DurationMS)}}
	}
	suite.Tests = len(suite.Cases)
	body, err := xml.MarshalIndent(suite, "  ", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, body)
	return err
}

func seconds(milliseconds int64) string { return fmt.Sprintf("%.3f", float64(milliseconds)/1000) }
