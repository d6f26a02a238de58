package operator

import "testing"

// Every build with an add-on loads the table once.
func BenchmarkLoadingTheTable(b *testing.B) {
	for b.Loop() {
		if _, err := loadAll(files); err != nil {
			b.Fatal(err)
		}
	}
}
