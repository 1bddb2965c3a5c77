package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestAScriptIsSplitAsTheClientDoes(t *testing.T) {
	const script = "/*M!999999\\- enable the sandbox mode */\n-- it's; nothing\n/*!40101 SET a=1 */; # so;\n" +
		"SELECT 'a;\\';', \"b;\", `c;\\`, 1--1 /* ; */;;\nDELIMITER $$\nBEGIN x; END$$\ndelimiter ;\nSELECT 'x\nDELIMITER y\n'"
	var got []string
	collect := func(s statement) error {
		got = append(got, fmt.Sprint(s.line, " ", s.sql))
		return nil
	}
	testbed.Must(t, splitScript(strings.NewReader(script), collect))
	testbed.Same(t, "the statements", got, "3 /*!40101 SET a=1 */", "4 SELECT 'a;\\';', \"b;\", `c;\\`, 1--1 /* ; */", "6 BEGIN x; END", "8 SELECT 'x\nDELIMITER y\n'")
	testbed.Equal(t, "an open quotation is refused", splitScript(strings.NewReader("SELECT 'a"), collect) != nil, true)
}
