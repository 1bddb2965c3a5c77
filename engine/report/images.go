package report

import "fmt"

// testMode is the mode of a report of `trueup test`, and the kind of its entries. Its hosts are images.
const testMode = "test"

// imageCounts words how a test went, as in "1 of 2 images passed".
func (d *Document) imageCounts() string {
	return fmt.Sprintf("%d of %s passed", len(d.hostsWith(Unchanged)), count(len(d.Hosts), "image"))
}
