package snapshot

// Dump is set on a snapshot that was made of other tools' files. Those hold
// what their tool collects, so an input that they lack was not asked for.
type Dump struct {
	Unread []UnreadFile `json:"unread,omitempty"`
}

// UnreadFile is a file of a dump whose objects were not all taken as they are.
type UnreadFile struct {
	// Name is its path within the dump.
	Name string `json:"name"`
	Why  string `json:"why"`
	// Needed is set if objects that the checks read may be lost with it.
	Needed bool `json:"needed,omitempty"`
}
