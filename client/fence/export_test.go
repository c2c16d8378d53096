package fence

// PurgeAt is Purge at a time of the test's choosing.
var PurgeAt = (*Fence).purgeAt
