package services

// ErrNotHere lets the tests that use fakepath, and so are outside, inject it.
var ErrNotHere = errNotHere
