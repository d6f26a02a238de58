package password

import (
	"bytes"
	"crypto/sha512"
	"fmt"
)

const alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// sha512Crypt is the method $6$ of crypt(3), from Ulrich Drepper's "Unix crypt using SHA-256 and SHA-512". Newer methods
// are stronger, but EL 8 and SLES 15 lack yescrypt.
func sha512Crypt(password, saltText string, rounds int) Hash {
	key, salt := []byte(password), []byte(saltText)
	alternate := sum(key, salt, key)
	start := [][]byte{key, salt, stretch(alternate, len(key))}
	for n := len(key); n > 0; n >>= 1 {
		if n&1 == 1 {
			start = append(start, alternate)
		} else {
			start = append(start, key)
		}
	}
	digest := sum(start...)
	key, salt = stretch(sum(bytes.Repeat(key, len(key))), len(key)), stretch(sum(bytes.Repeat(salt, 16+int(digest[0]))), len(salt))

	hash := sha512.New()
	for round := range rounds {
		first, last := digest, key
		if round%2 == 1 {
			first, last = key, digest
		}
		hash.Reset()
		hash.Write(first)
		if round%3 != 0 {
			hash.Write(salt)
		}
		if round%7 != 0 {
			hash.Write(key)
		}
		hash.Write(last)
		digest = hash.Sum(digest[:0])
	}
	return Hash(fmt.Sprintf("$6$rounds=%d$%s$%s", rounds, saltText, encode(digest)))
}

func sum(parts ...[]byte) []byte {
	digest := sha512.Sum512(bytes.Join(parts, nil))
	return digest[:]
}

// stretch repeats a digest to the given length.
func stretch(digest []byte, length int) []byte {
	return bytes.Repeat(digest, length/len(digest)+1)[:length]
}

// encode writes the digest in crypt's own base 64, which takes its bytes 21 apart, in a rotating order.
func encode(digest []byte) (text []byte) {
	put := func(bits, digits int) {
		for range digits {
			text, bits = append(text, alphabet[bits&63]), bits>>6
		}
	}
	for i := range 21 {
		at := func(place int) int { return int(digest[i+21*((i+place)%3)]) }
		put(at(0)<<16|at(1)<<8|at(2), 4)
	}
	put(int(digest[63]), 2)
	return text
}
