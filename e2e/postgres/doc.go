// Package postgres takes a real PostgreSQL, on a claim and behind a Service, through moves, slips and
// bad edits. Its test has the tag e2e, and needs root, Docker and the files of Debian's PostgreSQL package.
package postgres
