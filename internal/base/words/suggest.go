package words

import "strings"

// Either joins choices as "a, b or c".
func Either[T ~string](choices []T) string {
	if last := len(choices) - 1; last > 0 {
		return List(choices[:last]) + " or " + string(choices[last])
	}
	return List(choices)
}

// Nearest returns the word that text probably misspells, or "". It ignores case, spaces, hyphens and underscores.
func Nearest[T ~string](text string, words []T) T {
	text = fold(text)
	best, limit := T(""), min(len(text)/3+1, 3)
	for _, word := range words {
		folded := fold(string(word))
		if max(len(text)-len(folded), len(folded)-len(text)) > limit {
			continue
		}
		if d := distance(text, folded); d <= limit && d < len(folded) {
			best, limit = word, d-1
		}
	}
	return best
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

func fold(text string) string { return separators.Replace(strings.ToLower(text)) }

// distance is the edit distance from a to b, in which swapping two adjacent bytes counts as one edit.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if i == 0 || j == 0 {
				rows[i][j] = i + j
				continue
			}
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			rows[i][j] = min(rows[i-1][j]+1, rows[i][j-1]+1, rows[i-1][j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
			}
		}
	}
	return rows[len(a)][len(b)]
}
