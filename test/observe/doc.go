// Package observe tests what --observe watches, keeps and hides, on real servers.
package observe
