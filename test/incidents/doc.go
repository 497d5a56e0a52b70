// Package incidents breaks applications under real controllers, and checks the states, roots and incidents that follow.
package incidents
