"""Reading any trainer's log or metric files into facts."""
