// Package audit tests the audit views and the commands that read them.
package audit
