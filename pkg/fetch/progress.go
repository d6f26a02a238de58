package fetch

import "time"

// Progress is told what a Fetcher is doing, from several goroutines at once.
type Progress interface {
	// Start announces a download of size bytes (0 if unknown). have counts the bytes left by an earlier run.
	Start(name string, size, have int64) Transfer
	// Retry announces that a failed request will be repeated after wait.
	Retry(name string, cause error, wait time.Duration)
	// Waiting says that another process is downloading name into the same store.
	Waiting(name string)
}

// Transfer follows one download.
type Transfer interface {
	// Update gives the bytes downloaded, which fall if the download starts over, and the total size if it is known.
	Update(have, size int64)
	// Done is the last call.
	Done(err error)
}

type silence struct{}

func (silence) Start(string, int64, int64) Transfer { return silence{} }
func (silence) Retry(string, error, time.Duration)  {}
func (silence) Waiting(string)                      {}
func (silence) Update(int64, int64)                 {}
func (silence) Done(error)                          {}
