package profile

import (
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// Login says how somebody gets into a node, other than as one of os.users.
type Login string

// The values of os.login.
const (
	// PasswordLogin means that every copy of the disk is given a console password.
	PasswordLogin Login = "password"
	// NoLogin accepts a disk that nobody can log in to.
	NoLogin Login = "none"
)

var loginShape = text("login", "Set to password if every copy of the disk gets a console password, or to none to accept a disk that nobody can log in to.", "password", "none")

func readLogin(system value) Login {
	return yamldoc.OneOf(system.Get("login"), "", PasswordLogin, NoLogin)
}

func readPasswordSecret(s *Secret, item value, taken distinct) {
	account := item.Get("passwordFor")
	taken.claim(account, "account", yamldoc.OneOf(account, "", "root"))
	refuse(item, "the console password is one line of text for every node, and has no such setting", "role", "example", "verbatim")
	s.Path = secretspec.PasswordFile
}
