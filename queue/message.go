package queue

// Message is a log entry with its content, on its way to a reader.
type Message struct {
	*Entry
	// Stored is the message as its producer's half was stored: a JSON object.
	Stored []byte
	// Lease is set for a group's member, and Dead in a list of dead letters.
	Lease *Lease
	Dead  *DeadLetter
}
