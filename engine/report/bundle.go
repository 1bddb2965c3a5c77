package report

// Bundle is the version of a state that a run took from a registry.
type Bundle struct {
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	// Stale is set if the registry was down, and this is the last good version.
	Stale bool `json:"stale"`
	// Verified is set if a key that the host trusts has signed it.
	Verified bool `json:"verified,omitzero"`
	// Undone is the digest that the reference names, if the host has undone that and does not try it again.
	Undone string `json:"undone,omitempty"`
}

// String is the digest, with the reason if the run did not simply take what the reference names.
func (b *Bundle) String() string {
	switch {
	case b.Undone == b.Digest:
		return b.Digest + " (undone, and not tried again)"
	case b.Undone != "":
		return b.Digest + " (the last good one, since " + b.Undone + " was undone)"
	case b.Stale:
		return b.Digest + " (stale: the last good one, since the registry was down)"
	}
	return b.Digest
}
