package dnf

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestTheTablesOfBothVersionsAreRead(t *testing.T) {
	const dnf4 = `Updating Subscription Management repositories.
Dependencies resolved.
================================================================================
 Package        Arch    Version        Repo
                                                                           Size
================================================================================
Installing:
 heir           x86_64  1-1            r                                  6.1 k
     replacing  old.name.x86_64 1-1
Upgrading:
 replacing
                noarch  1:2-1          appstream
                                                                            12  
Removing dependent packages:
 user           i686    3-1            @r                                    2  
Enabling module streams:
 nginx                  1.22
Skipping packages with broken dependencies:
 needy          noarch  1-1            r                                  6.1 k

Transaction Summary
`
	// This one is laid out from dnf5's source.
	const dnf5 = `Package               Arch   Version  Repository      Size
Installing:
 heir                 x86_64 0:1-1    r            0.0   B
   replacing old.name x86_64 0:1-1    r            0.0   B
Upgrading:
 replacing            noarch 1:2-1    updates      1.2 MiB
Removing dependent packages:
 user                 i686   0:3-1    <unknown>    2.0   B

Transaction Summary:
`
	for _, table := range []string{dnf4, dnf5} {
		rows, found := parseTable(table)
		testbed.Equal(t, "it is found", found, true)
		testbed.Same(t, "the rows", rows,
			row{adds, build{"heir", "1-1", "x86_64"}}, row{removes, build{"old.name", "1-1", "x86_64"}},
			row{replaces, build{"replacing", "1:2-1", "noarch"}}, row{removes, build{"user", "3-1", "i686"}})
		_, found = parseTable(table[:len(table)-30])
		testbed.Equal(t, "one that is cut short is found", found, false)
	}
}

func TestARichDependencyGivesItsNames(t *testing.T) {
	testbed.Same(t, "the names", namesIn("((a >= 1:2 or perl(B::C)) if libd.so.1()(64bit))"), "a", "perl(B::C)", "libd.so.1()(64bit)")
}

func TestAFailureHasDnfsReasonAndNoPassword(t *testing.T) {
	const stderr = `Error: Failed to download metadata for repo 'dead'
Ignoring repositories: dead
Error: 
 Problem: conflicting requests
  - cannot fetch https://reader:hunter2@example.com/a.rpm
(try to add '--skip-broken' to skip uninstallable packages)
`
	failure := failureOf(withoutPasswords(proc.Result{ExitCode: 1, Stderr: []byte(stderr)}))
	testbed.Equal(t, "the message", failure.Message, "dnf: Problem: conflicting requests; cannot fetch https://example.com/a.rpm")
}
