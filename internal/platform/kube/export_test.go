package kube

import "time"

// SetWatchTime makes renewals come within a test's time.
func (c *Client) SetWatchTime(least time.Duration) { c.watchTime = least }
