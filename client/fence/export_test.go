package fence

// PurgeSooner is Purge with no least keep.
var PurgeSooner = (*Fence).purge
