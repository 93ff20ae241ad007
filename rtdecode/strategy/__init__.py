"""Decision strategies: does a learner track rewards, what they see, or both?"""
