//! The scenarios and expectations of the jitproof suite.
