package sites

import (
	"slices"

	"github.com/bundler/bundler/internal/spec/profile"
)

func (s *Survey) judge(one *surveyed, findings ...profile.Finding) {
	for _, f := range findings {
		waived := false
		for _, waiver := range one.waive {
			if waiver.Covers(f) {
				s.needed[waiver], waived = true, true
			}
		}
		if !waived {
			s.findings.addFinding(one.who, f)
		}
	}
}

// Judge takes findings that every site has.
func (s *Survey) Judge(findings ...profile.Finding) {
	for _, one := range s.sites {
		s.judge(one, findings...)
	}
}

// JudgeImage takes a finding of the sites whose add-ons or network use the image.
func (s *Survey) JudgeImage(ref string, f profile.Finding) {
	for _, one := range s.images.users(ref) {
		s.judge(one, f)
	}
}

// Err lists the findings so far that neither their site nor the profile waives.
func (s *Survey) Err() error { return s.findings.err() }

// WarnOfWaivers warns of each waiver that no site needs, except those that mayBeNeeded accepts.
func (s *Survey) WarnOfWaivers(mayBeNeeded func(profile.Waiver) bool) {
	unused := func(waiver profile.Waiver) bool { return !s.needed[waiver] && !mayBeNeeded(waiver) }
	for _, waiver := range s.in.Profile.Waive {
		if unused(waiver) {
			s.in.Warnf("%s: waive: %s matches no finding at any site; remove it", waiver.At, waiver.Name)
		}
	}
	for _, one := range s.sites {
		for _, waiver := range one.waive {
			if unused(waiver) && !slices.Contains(s.in.Profile.Waive, waiver) {
				s.warnings.addText(one.who, waiver.At.String()+": waive: "+waiver.Name+" matches no finding; remove it")
			}
		}
	}
	s.warnings.warn(s.in.Warnf)
}
