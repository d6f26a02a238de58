package cmdutil

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// Confirm asks a question on Stderr, and fails unless the answer is y or yes. subject is what a yes would change.
func (c *Console) Confirm(ctx context.Context, question, subject string) error {
	fmt.Fprintf(c.Stderr, "%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case line := <-answer:
		if line != "y" && line != "yes" {
			return failure.Input.Errorf("the answer was not yes, so %s is as it was", subject)
		}
		return nil
	}
}
