// Package faults has the tests that break things: real processes are killed, paused,
// cut off and restored while a cluster changes. "make soak" runs many seeds.
package faults
