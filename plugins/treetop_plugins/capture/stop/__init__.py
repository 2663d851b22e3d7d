"""`treetop stop`: cancels the calls of a captured or tapped agent."""
