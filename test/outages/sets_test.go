package outages_test

// outageSet is outages that happen at once, in one cluster.
type outageSet struct {
	name    string
	outages []outage
	// pools has the label "pool" of node-1, node-2 and so on.
	pools []string
}

func (s outageSet) recordingFile() string { return "testdata/" + s.name + ".jsonl.zst" }
func (s outageSet) missesFile() string    { return "testdata/" + s.name + "-known-misses.txt" }

var (
	repairedSet = outageSet{name: "outages", outages: outages, pools: pools}
	shopSet     = outageSet{name: "shop", outages: shopOutages, pools: shopPools}
	platformSet = outageSet{name: "platform", outages: platformOutages, pools: platformPools}
	chainsSet   = outageSet{name: "chains", outages: chainsAndLifecycles, pools: chainPools}
	fieldSet    = outageSet{name: "field", outages: fieldOutages, pools: fieldPools}
	ticketsSet  = outageSet{name: "tickets", outages: ticketOutages, pools: ticketPools}
)
