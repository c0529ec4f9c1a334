package restore

// IDsPerRun is added to the IDs of each run in a log once for each run before it, so that no two have the same.
// So an ID as the log has it is the remainder by this.
const IDsPerRun = 1e13
