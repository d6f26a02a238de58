// Package bytesize prints and reads amounts of bytes as people write them.
package bytesize

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

const prefixes = "KMGTPE"

// Size formats n with a binary unit, as in "1.2 GiB".
func Size(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	value, unit := float64(n)/1024, 0
	for value >= 1023.95 { // anything larger would round to 1024.0
		value /= 1024
		unit++
	}
	return fmt.Sprintf("%.1f %ciB", value, prefixes[unit])
}

var sizePattern = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?) *(?:B?|([` + prefixes + `])(I?B?))$`)

// Parse reads a size as split(1) does: "4G" and "4GiB" count in powers of 1024, "4GB" in powers of 1000. It ignores
// case, and rounds down to whole bytes.
func Parse(s string) (int64, error) {
	m := sizePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(s)))
	if m == nil {
		return 0, failure.Input.Errorf("%.40q is not a size; write it like 4G, 512MiB or 100MB", s)
	}
	value, _ := new(big.Rat).SetString(m[1])
	if m[2] != "" {
		base := big.NewRat(1024, 1)
		if m[3] == "B" {
			base = big.NewRat(1000, 1)
		}
		for range strings.Index(prefixes, m[2]) + 1 {
			value.Mul(value, base)
		}
	}
	n := new(big.Int).Quo(value.Num(), value.Denom())
	if !n.IsInt64() {
		return 0, failure.Input.Errorf("%q is too large; a size must be below 8EiB", s)
	}
	return n.Int64(), nil
}
