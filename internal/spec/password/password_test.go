package password

import (
	"strings"
	"testing"
)

// This is a test vector of the method's specification.
const helloWorld = "$6$rounds=10000$saltstringsaltst$OW1/O6BYHV6BcXZu8QVeXbDWra3Oeqh0sbHbbMCVNSnCM/UrjmM0Dp8vOuZeHBy/YTBmSK6H9qs/y3RnOaw5v."

func TestTheHashIsThatOfTheSpecification(t *testing.T) {
	if got := sha512Crypt("Hello world!", "saltstringsaltst", 10000); got != helloWorld {
		t.Errorf("got %s", got)
	}
}

func TestAPasswordGivesOneHashHoweverItIsSaved(t *testing.T) {
	first, err := Parse([]byte("$e: t"), "")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"$e: t\n", "\ufeff$e: t\r\n\r\n", "\xff\xfe$\x00e\x00:\x00 \x00t\x00\r\x00\n\x00", string(first) + " \r\n"} {
		if got, err := Parse([]byte(file), first); got != first {
			t.Errorf("%q gives %s, %v", file, got, err)
		}
	}
	if other, _ := Parse([]byte("$e: T"), first); other == "" || other[:33] == first[:33] {
		t.Errorf("another password gives %s after %s", other, first)
	}
	if again, _ := Parse([]byte("$e: t"), ""); again == first {
		t.Error("the salt is not random")
	}
}

func TestAReadyHashIsKept(t *testing.T) {
	for _, hash := range []Hash{helloWorld, "$5$saltstring$5B8vYftHiLrzSwxg3n4Qv8/WLMD2xWhDhuWPBXWV5F5"} {
		if got, err := Parse([]byte(hash+"\n"), ""); got != hash {
			t.Errorf("%s gives %s, %v", hash, got, err)
		}
	}
}

func TestWhatWouldNotLetAnybodyInIsRefused(t *testing.T) {
	for file, want := range map[string]string{
		" \n":                           "empty",
		"MARKER\nMARKER":                "more than one line",
		strings.Repeat("MARKER", 34):    "200 characters",
		"MARKERü":                       "US keyboard",
		"MARKER\tx":                     "US keyboard",
		"MARKER \r\n":                   "ends with a space",
		"$y$j9T$MARKER$MARKER":          "openssl passwd -6",
		"$1$MARKER$MARKER":              "openssl passwd -6",
		"!" + helloWorld:                "damaged",
		helloWorld[:len(helloWorld)-1]:  "damaged",
		helloWorld + ":19000:0:99999::": "damaged",
		strings.Replace(helloWorld, "10000", "999", 1):     "damaged",
		strings.Replace(helloWorld, "10000", "5000001", 1): "rounds",
	} {
		if got, err := Parse([]byte(file), ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("%q gives %q, %v; want %s", file, got, err, want)
		}
	}
}
