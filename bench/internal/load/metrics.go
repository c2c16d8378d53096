package load

import "github.com/halfway/halfway/bench/internal/report"

// What Observe reports.
var (
	InFlight     = report.Metric{Heading: "In flight"}
	Throughput   = report.Metric{Heading: "Transactions/s", Spread: true}
	commitRate   = report.Metric{Heading: "Committed/s"}
	LatencyP50   = report.Metric{Heading: "p50 ms", Decimals: 2}
	LatencyP99   = report.Metric{Heading: "p99 ms", Decimals: 2}
	DeliveryP50  = report.Metric{Heading: "Delivery p50 ms", Decimals: 2}
	DeliveryP99  = report.Metric{Heading: "Delivery p99 ms", Decimals: 2, Spread: true}
	ServerCPU    = report.Metric{Heading: "Server cores", Decimals: 2}
	ServerMemory = report.Metric{Heading: "RssAnon MiB"}
	GeneratorCPU = report.Metric{Heading: "Generator cores", Decimals: 2}

	// LoadColumns are the usual columns of a table.
	LoadColumns = []report.Metric{
		InFlight, Throughput, commitRate, LatencyP50, LatencyP99, DeliveryP99, ServerCPU, ServerMemory, GeneratorCPU,
	}
	// RateColumns are for a trial with no producers.
	RateColumns = []report.Metric{Throughput, ServerCPU, ServerMemory, GeneratorCPU}
)
