// Package web tests "statusfold serve" on a real Postgres, and its pages in a real Chromium.
package web
