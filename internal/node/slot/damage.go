package slot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Damage is the latest that has been found in a slot, or in the kernel image on the ESP.
type Damage struct {
	Partition bootspec.Partition `json:"partition"`
	Problem   string             `json:"problem"`
	Repaired  bool               `json:"repaired"`
	// Remedy says what to do. It is only for status.
	Remedy string `json:"remedy,omitempty"`
}

func (m *machine) found(partition bootspec.Partition, damage error) {
	// The advice at the end of the error is for those who have the root's update at hand.
	problem := strings.TrimSuffix(oneLine(damage), "; write it again")
	m.Warnf("%s", problem)
	m.forgetDamage(partition)
	m.Damage = append(m.Damage, Damage{Partition: partition, Problem: problem})
}

func (m *machine) repaired(partition bootspec.Partition) {
	for i, d := range m.Damage {
		if d.Partition == partition && !d.Repaired {
			m.Warnf("%s is repaired", partition)
			m.Damage[i].Repaired = true
		}
	}
}

func (r *record) forgetDamage(partition bootspec.Partition) {
	r.Damage = slices.DeleteFunc(r.Damage, func(d Damage) bool { return d.Partition == partition })
}

func (m *machine) damageWithRemedies() []Damage {
	all := slices.Clone(m.Damage)
	for i, d := range all {
		switch {
		case d.Repaired:
			all[i].Remedy = "replace the drive if this recurs"
		case d.Partition == m.idle():
			all[i].Remedy = "each boot tries to write that slot again; if this stays, replace the drive"
		default:
			all[i].Remedy = "before the next reboot, run `bundler-node upgrade` with a full export of the running root's update, or of a later one"
		}
	}
	return all
}

// Unrepaired describes the first damage that the node has not been able to repair, or returns nil.
func (s *Status) Unrepaired() error {
	if i := slices.IndexFunc(s.Damage, func(d Damage) bool { return !d.Repaired }); i >= 0 {
		return fmt.Errorf("%s; %s", s.Damage[i].Problem, s.Damage[i].Remedy)
	}
	return nil
}

const consoleNote = bootspec.NotesDir + "/roots"

// tellConsole shows above the login prompt what has not been repaired.
func (m *machine) tellConsole() error {
	if err := m.readRecord(); err != nil || m.DryRun {
		return err
	}
	var note string
	for _, d := range m.Damage {
		if !d.Repaired {
			note += fmt.Sprintf("%s is damaged.\n", d.Partition)
		}
	}
	if note == "" {
		return m.disk.Remove(consoleNote)
	}
	return m.disk.PutFile(consoleNote, 0o644, []byte(note+"`bundler-node status` says what to do.\n"))
}
