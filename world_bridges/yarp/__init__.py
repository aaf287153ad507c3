"""A real iCub, through YARP and its gaze and Cartesian controllers."""
