"""Methods that work on w itself, on a `DesignMatrix`: for the linear learners, and a linear kernel."""
