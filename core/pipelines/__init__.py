"""What joins the families into runs: cleaning, recipes, promotion, monitoring, results and alerts."""
