package report

// Bundle is the version of a state that a run took from a registry.
type Bundle struct {
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	// Stale is set if the registry was down, and this is the last good version.
	Stale bool `json:"stale"`
}
