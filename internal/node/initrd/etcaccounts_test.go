package initrd

import (
	"bytes"
	"runtime"
	"testing"
)

func TestManyRowsOfOneNameCostNoMoreThanTheirSize(t *testing.T) {
	blank := bytes.Repeat([]byte("\n"), 50_000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	merged, _ := accountFile{}.merge([]byte("a:1\n"), blank, []byte("a:1\nb:2\n"))
	sharedIDs(blank, merged, blank)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 1000*uint64(len(blank)) || string(merged) != string(blank)+"b:2\n" {
		t.Errorf("%d bytes were allocated to make %d", spent, len(merged))
	}
}
