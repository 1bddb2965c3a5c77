package main

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestLinksOfTheDocsResolve(t *testing.T) { requireLinksResolve(t, "../..") }

// requireLinksResolve looks for what the docs link to below top, which is the checkout or the folder that they are installed in.
func requireLinksResolve(t *testing.T, top string) {
	for _, page := range append(pages(t), "CHANGELOG.md") {
		for _, link := range linksOf(t, page) {
			file, anchor, _ := strings.Cut(link, "#")
			if _, err := os.Stat(top + "/" + file); err != nil {
				t.Errorf("%s links to %s, which is not there", page, file)
			} else if anchor != "" && !slices.Contains(anchorsOf(t, file), anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", page, link)
			}
		}
	}
}

func TestTheIndexOfTheDocsListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	listed := append(linksOf(t, index), index)
	for _, page := range pages(t) {
		if path.Dir(page) == "docs" && !slices.Contains(listed, page) {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}

// proseOf gives a page without its fenced examples.
func proseOf(t *testing.T, page string) string {
	return regexp.MustCompile("(?ms)^```.*?^```").ReplaceAllString(testbed.Read(t, "../../"+page), "")
}

// linksOf lists the links of a page that stay in the checkout, named from its top.
func linksOf(t *testing.T, page string) []string {
	var links []string
	withoutCode := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(proseOf(t, page), "")
	for _, match := range regexp.MustCompile(`\]\(([^):\s]+)\)`).FindAllStringSubmatch(withoutCode, -1) {
		if strings.HasPrefix(match[1], "#") {
			links = append(links, page+match[1])
		} else {
			links = append(links, path.Join(path.Dir(page), match[1]))
		}
	}
	return links
}

// anchorsOf lists the headings of a page, as GitHub spells them in a link.
func anchorsOf(t *testing.T, page string) []string {
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(proseOf(t, page), -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
