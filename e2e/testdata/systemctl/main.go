// Systemctl stands in for the real one in a root that has no systemd. It notes each command, and succeeds.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"
)

func main() {
	notes, err := os.OpenFile("/systemctl.log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err == nil {
		_, err = fmt.Fprintln(notes, strings.Join(os.Args[1:], " "))
	}
	if err != nil {
		log.Fatal(err)
	}
}
